//! Stands in for nvcc and ptxas.
