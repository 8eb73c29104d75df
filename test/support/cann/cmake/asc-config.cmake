# What find_package(ASC) finds in the stand-in: it teaches CMake the language ASC, as CANN's package does.
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
