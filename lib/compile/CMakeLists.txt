numoracle_library(compile PUBLIC numoracle::edit numoracle::numeric numoracle::support)
numoracle_embed(numoracle_compile stand_in_files stand_ins)
