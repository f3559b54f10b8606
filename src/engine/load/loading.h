#pragma once

#include "engine/load/loaded_tokenizer.h"
#include "engine/runtime.h"

namespace octavo::engine {

struct Loaded {
  std::filesystem::path path;  // Empty for a model in memory.
  model::Model model;  // Its files stay mapped for as long as this lives. The runtime does not need them.
  std::shared_ptr<const Tokenizer::Impl> text;
  std::shared_ptr<Runtime> runtime;
  std::string info;
};

// Opens the model that was found for `name`, and fills in the settings that depend on it.
model::Model load_main_model(const std::string& name, const formats::ModelSource& source, Settings& settings);

// `name` is as for Engine's constructor.
Loaded load(const std::string& name, const Options& options);

// Nothing of the model is written to disk.
Loaded load_from_memory(const formats::ModelSource& source, const Options& options);

}  // namespace octavo::engine
