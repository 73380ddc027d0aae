numoracle_library(compile PUBLIC numoracle::edit numoracle::ir numoracle::ptx)
numoracle_embed(numoracle_compile stand_in_files stand_ins)
