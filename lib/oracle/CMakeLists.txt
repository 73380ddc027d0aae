numoracle_library(oracle HOT PUBLIC numoracle::evaluate)
numoracle_embed(numoracle_oracle embedded_profiles profiles)
