# In order of dependency: a folder may use only those before it.
foreach(folder support numeric tensor reference evaluate oracle baseline inputs check edit compile device
               calibrate campaign report)
  add_subdirectory(${folder})
endforeach()
