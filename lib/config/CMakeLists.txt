numoracle_library(config PUBLIC numoracle::check numoracle::edit numoracle::inputs numoracle::ptx numoracle::score numoracle::tensor)
