#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "backend/batch.h"
#include "base/digest.h"

namespace octavo::backend {

// Layers whose keys and values last equally long. A page has a part for each group.
struct LayerGroup {
  std::string name;
  int layers = 0;
  std::string element_type;
  std::size_t page_bytes = 0;
  int window = 0;  // if not 0, no row sees further back, and a page's part can be discarded
};

struct Layout {
  std::size_t page_bytes() const {
    std::size_t bytes = 0;
    for (const LayerGroup& group : groups) bytes += group.page_bytes;
    return bytes;
  }
  std::size_t slot_bytes() const { return page_bytes() / page_tokens; }

  int page_tokens = 0;             // with sparse attention, also its block
  std::vector<LayerGroup> groups;  // only the last may have a window
  std::string backend;
  std::string device;            // for the CPU, its instruction set
  std::string weights;           // the precision that they are held in
  std::size_t weight_bytes = 0;  // as held
  std::string sparse;            // all that its sparse attention depends on; empty if it has none
};

using cache::SlotCopy;

// The pages of a request that is running, whether or not it has rows in the next batch.
struct Holding {
  PageTable pages;
  int stored;   // slots; a page that lies wholly past them is empty
  bool starts;  // it has yet to finish its prompt
};

// Runs a model and stores its cache. Which pages are in use is the caller's business. One call at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const Layout& layout() const = 0;

  // Names all that the bits of keys and values depend on, besides the tokens and sparse attention. It may
  // read all the weights, and unlike the rest it may be called at any time.
  virtual base::Digest fingerprint() const = 0;

  // A JSON object of what else it has to tell, by the sections of Engine::info.
  virtual std::string report() const { return "{}"; }

  // Makes pages 0 to count - 1 addressable, once. Memory is committed when a page is written.
  virtual void reserve_pages(int count) = 0;

  // Before each step, for a backend whose speed depends on where pages lie. It changes no page's id or
  // contents.
  virtual void arrange(std::span<const Holding> /*running*/) {}

  // Takes any number of segments and rows. It allocates only for a batch larger than all before it.
  virtual void forward(const Batch& batch) {
    start(batch);
    while (!advance()) {
    }
  }
  virtual void start(const Batch& batch) { shim_ = batch; }
  virtual bool advance() {
    forward(shim_);
    return true;
  }
  Batch shim_;

  // Reads every source before it writes any destination.
  virtual void copy_slots(std::span<const SlotCopy> copies) = 0;

  // The first `slots` slots of a page, in a form that does not depend on the page's size:
  // slot_bytes() for each.
  virtual void read_page(PageId page, int slots, std::span<std::byte> out) const = 0;
  virtual void write_page(PageId page, int slots, std::span<const std::byte> bytes) = 0;

  // Gives back the memory of a page's part in the group with a window.
  virtual void discard_window(PageId /*page*/) {}
};

}  // namespace octavo::backend
