numoracle_library(report PUBLIC numoracle::campaign)
numoracle_embed(numoracle_report report_page_files page)
