# Gives the target octavo::xgrammar. No distribution has the library, so a script builds it, once for all checkouts.
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-xgrammar.sh ${OCTAVO_CROSS}
  OUTPUT_VARIABLE xgrammar_folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_library(octavo::xgrammar STATIC IMPORTED GLOBAL)
set_target_properties(octavo::xgrammar PROPERTIES
  IMPORTED_LOCATION ${xgrammar_folder}/lib/libxgrammar.a INTERFACE_INCLUDE_DIRECTORIES ${xgrammar_folder}/include)
