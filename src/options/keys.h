#pragma once

#include <string>
#include <vector>

#include "options/option.h"

namespace octavo::options {

// "threads", or for a stage "prefill.threads". An option of only one stage always has that stage's key.
std::string key_of(const About& about, std::optional<Stage> stage = {});

// One key under which an option may be given.
struct Key {
  std::string name;
  std::optional<Stage> stage;          // Unset at the top level.
  std::optional<BackendKind> only_on;  // Set if the other backend refuses the key.
};

// The top-level key comes first, if there is one.
std::vector<Key> keys_of(const About& about);

// Replaces the names of OpenVINO's NPUW pipeline by the table's keys. Refuses those that have no equivalent,
// and two spellings of one key whose values differ.
Values resolve_aliases(const Values& given);

// Whether the key, in any of its spellings, names a folder that Octavo writes to.
bool is_cache_folder_key(const std::string& key);

// Refuses a key that is unknown, or that has no effect on `backend`.
void check_keys(const Values& values, BackendKind backend);

}  // namespace octavo::options
