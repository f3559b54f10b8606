set(Python_EXECUTABLE ${OCTAVO_PYTHON})
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp bindings/*.h)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_compile_definitions(_core PRIVATE OCTAVO_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE octavo_chat)
# Exported symbols could clash with those of another package that contains XGrammar.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY octavo)

# The tests import the package from the build folder.
file(GLOB package CONFIGURE_DEPENDS octavo/*.py octavo/*.pyi octavo/py.typed)
foreach(path ${package})
  get_filename_component(name ${path} NAME)
  configure_file(${path} octavo/${name} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION octavo)
  install(TARGETS octavo_cli RUNTIME DESTINATION octavo/bin)
  install(FILES ${xgrammar_folder}/LICENSE ${xgrammar_folder}/NOTICE DESTINATION ${SKBUILD_METADATA_DIR}/licenses/xgrammar)
endif()
