numoracle_library(report PUBLIC numoracle::score)
numoracle_embed(numoracle_report report_page_files page)
