#pragma once

#include <cstddef>
#include <span>

// The system's calls for anonymous memory, on which LazyMemory is built. Every range starts a page.
namespace octavo::base::pages {

std::size_t size();

// Reserves addresses, or returns null.
std::byte* reserve(std::size_t bytes);
void release(std::span<std::byte> reserved);

// Makes a range usable, and returns whether it could. Only Windows needs this, and counts the range against
// its limit of memory and paging files. On every system, physical memory is taken at the first write.
bool commit(std::span<std::byte> range);

void prefer_huge(std::span<std::byte> range, bool huge);

// Gives the physical memory back. The range stays usable, and reads as zeros.
void discard(std::span<std::byte> range);

// How much of the range physical memory backs, or 0 if the system does not report it.
std::size_t resident_bytes(std::span<const std::byte> range);

}  // namespace octavo::base::pages
