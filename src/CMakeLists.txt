find_package(Boost 1.74 REQUIRED)

# The layers, lowest first. Each may use only those above it in this list.
octavo_layer(base base RECURSIVE fmt::fmt Threads::Threads PkgConfig::utf8proc PkgConfig::xxhash OpenSSL::Crypto
  PkgConfig::hwloc ${CMAKE_DL_LIBS})
if(WIN32)
  target_link_libraries(octavo_base PUBLIC synchronization)
endif()
pkg_check_modules(rapidjson REQUIRED RapidJSON) # only headers, so an installed Octavo does not need it
target_include_directories(octavo_base SYSTEM PRIVATE ${rapidjson_INCLUDE_DIRS})
octavo_layer(formats formats octavo_base nlohmann_json::nlohmann_json PkgConfig::libzip PkgConfig::pugixml
  $<BUILD_INTERFACE:Boost::headers>)
octavo_layer(picture formats/picture octavo_formats PkgConfig::picture_codecs)
if(NOT OCTAVO_UNOPTIMISED)
  target_compile_options(octavo_picture PRIVATE -O3)
endif()
octavo_layer(hub formats/hub octavo_formats CURL::libcurl)
octavo_layer(options options octavo_formats)
octavo_layer(text text RECURSIVE octavo_picture PkgConfig::pcre2)
octavo_layer(model model RECURSIVE octavo_picture)
add_subdirectory(model/families)
octavo_layer(cache cache octavo_base $<BUILD_INTERFACE:Boost::headers>)
octavo_layer(backend backend octavo_model octavo_cache)
add_subdirectory(backend/cpu/kernels)
octavo_layer(cpu backend/cpu octavo_backend octavo_kernels)
octavo_layer(calibration backend/calibration octavo_cpu)
octavo_layer(openvino backend/openvino RECURSIVE octavo_calibration)
if(NOT OCTAVO_UNOPTIMISED)
  target_compile_options(octavo_calibration PRIVATE -O3 -fno-trapping-math)
  set_source_files_properties(backend/openvino/converted_matrix.cpp backend/openvino/kv_pool.cpp
    backend/openvino/activation_ranges.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()
target_compile_options(octavo_openvino PRIVATE -fopenmp-simd)
list(JOIN OCTAVO_OPENVINO_FOLDERS "\", \"" folders)
set_source_files_properties(backend/openvino/api/find_library.cpp PROPERTIES
  COMPILE_DEFINITIONS "OCTAVO_OPENVINO_FOLDERS=\"${folders}\"")
octavo_layer(sampling sampling RECURSIVE octavo_options octavo_text octavo::xgrammar)
octavo_layer(draft draft octavo_options)
octavo_layer(engine engine RECURSIVE
  octavo_options octavo_draft octavo_hub octavo_text octavo_cache octavo_cpu octavo_openvino octavo_sampling)
octavo_layer(chat chat octavo_engine)
octavo_layer(c c octavo_chat)
target_compile_definitions(octavo_c PRIVATE OCTAVO_VERSION="${PROJECT_VERSION}")
add_subdirectory(training)

# A program links this target to use the public API statically.
add_library(octavo INTERFACE)
add_library(octavo::octavo ALIAS octavo)
target_include_directories(octavo INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(octavo INTERFACE cxx_std_20)
target_link_libraries(octavo INTERFACE $<LINK_ONLY:octavo_c>)
target_link_options(octavo INTERFACE $<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}>)

add_subdirectory(server)
add_subdirectory(cli)

# These take no measurable part of an answer's time, and compile a quarter faster so.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT OCTAVO_UNOPTIMISED)
  foreach(layer hub options model chat c training server cli)
    target_compile_options(octavo_${layer} PRIVATE -O1)
  endforeach()
endif()
