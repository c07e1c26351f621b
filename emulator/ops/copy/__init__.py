"""DMA copies between memories, in the vendor's C++ API and its C API."""
