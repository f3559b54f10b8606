add_library(octavo_kernels INTERFACE)
