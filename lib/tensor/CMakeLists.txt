find_package(ZLIB REQUIRED)

numoracle_library(tensor PUBLIC numoracle::numeric PRIVATE ZLIB::ZLIB)
