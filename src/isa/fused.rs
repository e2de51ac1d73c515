//! Fused multiply-adds.
