"""What kernels compute. Each module has one traced function, which `build.kernel_for` compiles."""
