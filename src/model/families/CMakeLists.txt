# Generates model::all_families() from the names of this folder's files, so that a family needs no other edit.
file(GLOB files CONFIGURE_DEPENDS *.cpp)
set(declarations "")
set(calls "")
foreach(path ${files})
  get_filename_component(name ${path} NAME_WE)
  string(APPEND declarations "namespace ${name} { Family family(); }\n")
  string(APPEND calls "${name}::family(), ")
endforeach()
file(CONFIGURE OUTPUT all_families.cpp @ONLY CONTENT [[
#include "model/family.h"
namespace octavo::model {
@declarations@
std::vector<Family> all_families() { return {@calls@}; }
}
]])
target_sources(octavo_model PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/all_families.cpp)
