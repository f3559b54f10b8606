// Prints the tables of options as JSON: {"options": [one object for each], "sampling": [keys]}.

#include <iostream>

#include "formats/json.h"
#include "options/help.h"
#include "options/keys.h"
#include "options/sampling.h"
#include "options/table.h"

int main() {  // NOLINT(bugprone-exception-escape)
  namespace options = octavo::options;
  using octavo::formats::Json;
  Json tables;
  for (const options::AnyOption& option : options::kTable.all()) {
    const options::About& about = option.about;
    Json keys, backends;
    for (const options::Key& key : options::keys_of(about)) {
      keys.push_back(key.name);
      backends.push_back(key.only_on ? Json(options::kTable.backend.type.name_of(*key.only_on)) : Json());
    }
    tables["options"].push_back({{"keys", keys},
                                 {"backends", backends},
                                 {"help", about.help},
                                 {"values", options::describe_values(option)},
                                 {"default", options::describe_default(option)},
                                 {"has_flag", about.has_flag},
                                 {"npuw_name", about.npuw_name},
                                 {"npuw_key", options::key_of(about, about.npuw_stage)}});
  }
  options::for_each_sampling_option([&](const auto& option) { tables["sampling"].push_back(option.key); });
  std::cout << tables;
}
