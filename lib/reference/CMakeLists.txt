numoracle_library(reference PUBLIC numoracle::ir)
numoracle_embed(numoracle_reference standard_references std)
