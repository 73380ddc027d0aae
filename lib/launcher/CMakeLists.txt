numoracle_library(launcher PUBLIC numoracle::compile numoracle::device PRIVATE numoracle::emulator)
numoracle_embed(numoracle_launcher runtime_files runtime)
