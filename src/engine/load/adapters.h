#pragma once

#include "base/digest.h"
#include "cache/slots.h"
#include "engine/load/settings.h"

namespace octavo::engine {

// The adapters that a runtime's backend applies, in the backend's order.
struct AdapterTable {
  // An empty name gives the default one, if there is one. It throws for an unknown name.
  int find(const std::string& name) const;

  std::vector<std::string> names;  // The default one's is empty.
  std::vector<base::Digest> digests;
};

// Gives the model the adapters that the settings name.
AdapterTable add_adapters(model::Model& model, const Settings& settings);

}  // namespace octavo::engine
