//! Finds and replaces the GPU code in fatbins and host files.
