numoracle_library(config PUBLIC numoracle::edit numoracle::inputs numoracle::ptx numoracle::score numoracle::tensor)
