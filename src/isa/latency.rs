//! Cycles between dependent instructions.
