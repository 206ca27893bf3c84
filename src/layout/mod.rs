//! Fragment layouts, swizzles and descriptors.
