# The layers, lowest first. Each may use only those above it in this list.
octavo_layer(base base fmt::fmt Threads::Threads PkgConfig::utf8proc PkgConfig::xxhash)
octavo_layer(formats formats octavo_base nlohmann_json::nlohmann_json)
octavo_layer(hub formats/hub octavo_formats CURL::libcurl OpenSSL::Crypto)
octavo_layer(tokenizer text/tokenizer octavo_formats PkgConfig::pcre2)
octavo_layer(jinja text/jinja octavo_formats)
octavo_layer(chat text/chat octavo_jinja octavo_tokenizer)
octavo_layer(model model octavo_formats)
octavo_layer(kv kv octavo_base)
octavo_layer(backend backend octavo_model octavo_kv)
add_subdirectory(backend/cpu/kernels)
octavo_layer(cpu backend/cpu octavo_backend octavo_kernels)
octavo_layer(sampling sampling octavo_tokenizer)
octavo_layer(draft draft octavo_backend octavo_sampling)
octavo_layer(engine engine octavo_draft octavo_hub octavo_chat octavo_kv octavo_cpu octavo_sampling)
add_subdirectory(training)

# What a program that uses the public API links.
add_library(octavo INTERFACE)
add_library(octavo::octavo ALIAS octavo)
target_include_directories(octavo INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(octavo INTERFACE cxx_std_20)
target_link_libraries(octavo INTERFACE $<LINK_ONLY:octavo_engine>)

add_subdirectory(cli)
