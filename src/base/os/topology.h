#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

struct hwloc_topology;

namespace octavo::base {

// The cores and the memory nodes (NUMA) that the calling thread may use, as hwloc finds them.
class Topology {
 public:
  Topology();
  explicit Topology(hwloc_topology* loaded);  // It takes ownership.

  // The cores that are worth a thread each. Two threads of one core would share its vector units, so a second
  // one only adds waiting.
  int cores() const { return static_cast<int>(cores_.size()); }

  // The memory node of each of that many threads. The nodes get threads in proportion to their cores, and
  // neighbouring threads share a node.
  std::vector<int> nodes_of(int threads) const;

  // Keeps the calling thread on the node's cores that are worth a thread. Among those the system may move it,
  // because a thread that is fixed to one core stalls all the others whenever another program takes that
  // core.
  void bind_thread(int node) const;

  // Moves memory to a node, or spreads its pages over all nodes. The system may refuse, which only costs
  // speed.
  void move_to_node(std::span<const std::byte> memory, int node) const;
  void interleave(std::span<const std::byte> memory) const;

 private:
  struct Core {
    std::vector<unsigned> processors;  // The system's numbers.
    int node;
  };

  std::shared_ptr<hwloc_topology> topology_;
  std::vector<Core> cores_;  // Sorted by node.
};

// How many threads are worth running: the cores that affinity and cgroups leave this process.
int usable_cpus();

}  // namespace octavo::base
