//! Runs cubins on a GPU.
