# Writes OUTPUT, a source file whose FUNCTION returns the files under ROOT.

file(GLOB_RECURSE names RELATIVE "${ROOT}" "${ROOT}/*")
list(SORT names)
set(entries "")
foreach(name IN LISTS names)
  file(READ "${ROOT}/${name}" hex HEX)
  file(SIZE "${ROOT}/${name}" size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"support/embedded.hpp\"
namespace numoracle {
EmbeddedFiles ${FUNCTION}() {
  static constexpr EmbeddedFile files[] = {
${entries}  };
  return files;
}
}  // namespace numoracle
")
