numoracle_library(campaign
  PUBLIC numoracle::oracle numoracle::baseline numoracle::inputs numoracle::compile
         numoracle::cuda numoracle::emulator)
