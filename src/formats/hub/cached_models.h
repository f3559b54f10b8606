#pragma once

#include <set>

#include "octavo/hub.h"

// The parts of list_models and remove_model that concern the hub's cache.
namespace octavo::hub {

struct CachedRepo {
  CachedModel model;
  std::set<std::filesystem::path> contents;  // The canonical paths of its files.
};

std::vector<CachedRepo> list_cached_repos();

std::uint64_t remove_downloads(const std::string& name, const RemoveOptions& options);

}  // namespace octavo::hub
