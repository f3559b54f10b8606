#include "engine/load/adapters.h"

#include "base/fail.h"
#include "base/nearest.h"
#include "base/text_file.h"

namespace octavo::engine {

int AdapterTable::find(const std::string& name) const {
  if (const auto found = std::ranges::find(names, name); found != names.end())
    return static_cast<int>(found - names.begin());
  if (name.empty()) return cache::kNoAdapter;
  fail(ErrorKind::invalid_argument, "there is no adapter '{}'; {}", base::printable(name),
       base::suggestion(name, std::vector<std::string_view>(names.begin(), names.end()),
                        "load the model with it"));
}

AdapterTable add_adapters(model::Model& model, const Settings& settings) {
  AdapterTable table;
  for (const auto& [name, path] : settings.adapters) {
    if (settings.openvino && !name.empty()) {
      fail(ErrorKind::invalid_argument,
           "backend openvino merges an adapter into the weights, so requests cannot choose one; give one "
           "without a name, or use backend cpu");
    }
    const auto adapter = std::make_shared<const model::Adapter>(model::load_adapter(path, model));
    if (settings.openvino) {
      model::merge_adapter(adapter, model);
      continue;
    }
    model.adapters.push_back(adapter);
    table.names.push_back(name);
    table.digests.push_back(adapter->digest);
  }
  return table;
}

}  // namespace octavo::engine
