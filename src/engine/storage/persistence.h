#pragma once

#include <filesystem>

#include "engine/schedule/lease.h"

// Moves slots between the cache and files. The lock is held for a page at a time, and never during I/O.
namespace octavo::engine {

// These two do nothing without a disk cache, and never fail: the tokens can always be computed.
void read_disk_cache(const Lease& lease);
void write_disk_cache(const Lease& lease, int tokens);

void save_track(const Lease& lease, const std::filesystem::path& path);

// Into an empty track.
void load_track(const Lease& lease, const std::filesystem::path& path);

}  // namespace octavo::engine
