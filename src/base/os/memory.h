#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace octavo::base {

// Zeroed, page-aligned memory that takes physical memory only where it is written.
class LazyMemory {
 public:
  enum class Pages { huge_if_possible, small };

  LazyMemory() = default;
  explicit LazyMemory(std::size_t bytes, Pages pages = Pages::huge_if_possible);
  LazyMemory(LazyMemory&& other) noexcept;
  LazyMemory& operator=(LazyMemory&& other) noexcept;
  ~LazyMemory();

  // For a pool that may never fill: only the addresses, of which `commit` makes the first bytes usable.
  static LazyMemory addresses(std::size_t bytes, Pages page_size = Pages::huge_if_possible);
  void commit(std::size_t bytes);

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

  // Gives whole pages back to the system. They read as zeros again.
  void discard(std::size_t offset, std::size_t bytes);

  // Discards all but the parts of `stride` bytes that `kept` marks.
  void discard_except(const std::vector<bool>& kept, std::size_t stride);

  // Rounds up to a multiple of the system's page size.
  static std::size_t in_whole_pages(std::size_t bytes);

  // How much physical memory it takes, or 0 if the system does not report that. The time grows with its size.
  std::size_t resident_bytes() const;

 private:
  std::span<std::byte> mapping_;
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t committed_ = 0;
};

// A matrix of a trivial type, with `stride` elements in each row. It starts as zeros, and never shrinks.
template <class T>
class RowBuffer {
 public:
  explicit RowBuffer(std::size_t stride) : stride_(stride) {}

  // If the buffer has to grow, its contents are lost.
  void reserve(int rows) {
    const std::size_t bytes = rows * stride_ * sizeof(T);
    if (bytes > memory_.size()) memory_ = LazyMemory(bytes);
  }

  // As LazyMemory's functions of these names.
  void reserve_addresses(int rows) { memory_ = LazyMemory::addresses(rows * stride_ * sizeof(T)); }
  void commit(int rows) { memory_.commit(rows * stride_ * sizeof(T)); }

  // Gives memory back to the system, except that of the rows that `kept` marks. The others become undefined.
  void discard(const std::vector<bool>& kept = {}) { memory_.discard_except(kept, stride_ * sizeof(T)); }

  T* operator[](int row) const { return reinterpret_cast<T*>(memory_.data()) + row * stride_; }
  std::size_t stride() const { return stride_; }

 private:
  std::size_t stride_;
  LazyMemory memory_;
};

// Gives the heap's free memory back to the system.
void trim_heap();

// Formats a size for messages, such as "1.5 GiB".
std::string format_bytes(std::size_t bytes);

}  // namespace octavo::base
