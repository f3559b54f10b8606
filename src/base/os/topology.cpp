#include "base/os/topology.h"

#include <hwloc.h>

#include <algorithm>
#include <new>

#include "base/fail.h"
#include "base/os/system.h"

namespace octavo::base {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

hwloc_topology_t load_own_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw std::bad_alloc();
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(topology) != 0) {
    hwloc_topology_destroy(topology);
    fail(ErrorKind::internal, "hwloc cannot read this machine's cores; see whether lstopo can");
  }
  const Bitmap allowed(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (allowed && hwloc_get_cpubind(topology, allowed.get(), HWLOC_CPUBIND_THREAD) == 0)
    hwloc_topology_restrict(topology, allowed.get(), HWLOC_RESTRICT_FLAG_REMOVE_CPULESS);
  return topology;
}

std::vector<hwloc_obj_t> objects_at(hwloc_topology_t topology, int depth) {
  std::vector<hwloc_obj_t> objects;
  for (hwloc_obj_t at = hwloc_get_obj_by_depth(topology, depth, 0); at != nullptr; at = at->next_cousin)
    objects.push_back(at);
  return objects;
}

// A few cores outside the L3 cache, as on Meteor Lake, are so slow that the others would wait for them. Where
// there are many, as on Lunar Lake, they are a real part of the processor.
std::vector<hwloc_obj_t> worthwhile_cores(hwloc_topology_t topology) {
  std::vector<hwloc_obj_t> cores =
      objects_at(topology, hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE));
  const auto lacks_l3 = [&](hwloc_obj_t core) {
    return hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L3CACHE, core) == nullptr;
  };
  if (4 * std::ranges::count_if(cores, lacks_l3) < std::ssize(cores)) std::erase_if(cores, lacks_l3);
  return cores;
}

}  // namespace

Topology::Topology() : Topology(load_own_topology()) {}

Topology::Topology(hwloc_topology* loaded) : topology_(loaded, hwloc_topology_destroy) {
  const std::vector<hwloc_obj_t> nodes = objects_at(loaded, HWLOC_TYPE_DEPTH_NUMANODE);
  for (hwloc_obj_t core : worthwhile_cores(loaded)) {
    const auto node = std::ranges::find_if(
        nodes, [&](hwloc_obj_t each) { return hwloc_bitmap_intersects(each->cpuset, core->cpuset) != 0; });
    Core& added =
        cores_.emplace_back(Core{{}, node == nodes.end() ? 0 : static_cast<int>(node - nodes.begin())});
    for (int at = hwloc_bitmap_first(core->cpuset); at >= 0; at = hwloc_bitmap_next(core->cpuset, at))
      added.processors.push_back(at);
  }
  std::ranges::sort(cores_, {}, &Core::node);
}

std::vector<int> Topology::nodes_of(int threads) const {
  std::vector<int> nodes(threads);
  for (int thread = 0; thread < threads; ++thread) nodes[thread] = cores_[thread * cores() / threads].node;
  return nodes;
}

void Topology::bind_thread(int node) const {
  const Bitmap processors(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!processors) return;
  for (const Core& core : cores_) {
    if (core.node != node) continue;
    for (const unsigned processor : core.processors) hwloc_bitmap_set(processors.get(), processor);
  }
  hwloc_set_cpubind(topology_.get(), processors.get(), HWLOC_CPUBIND_THREAD);
}

void Topology::move_to_node(std::span<const std::byte> memory, int node) const {
  hwloc_set_area_membind(topology_.get(), memory.data(), memory.size(),
                         hwloc_get_obj_by_type(topology_.get(), HWLOC_OBJ_NUMANODE, node)->nodeset,
                         HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_MIGRATE | HWLOC_MEMBIND_BYNODESET);
}

void Topology::interleave(std::span<const std::byte> memory) const {
  hwloc_set_area_membind(topology_.get(), memory.data(), memory.size(),
                         hwloc_topology_get_topology_nodeset(topology_.get()), HWLOC_MEMBIND_INTERLEAVE,
                         HWLOC_MEMBIND_MIGRATE | HWLOC_MEMBIND_BYNODESET);
}

int usable_cpus() {
  const int cores = Topology().cores();
  return std::min(cores, read_cgroup_limits().cpus.value_or(cores));
}

}  // namespace octavo::base
