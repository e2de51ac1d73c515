//! Recognises the sequences that are only accurate when fused.
