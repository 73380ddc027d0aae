numoracle_library(calibrate
  PUBLIC numoracle::oracle numoracle::compile numoracle::device numoracle::support)
numoracle_embed(numoracle_calibrate probe_files probes)
