numoracle_library(reference PUBLIC numoracle::numeric)
numoracle_embed(numoracle_reference standard_plans std)
