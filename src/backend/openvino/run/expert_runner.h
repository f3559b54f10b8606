#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/vectors.h"
#include "backend/openvino/run/graph_loader.h"
#include "backend/openvino/run/host_rows.h"

namespace octavo::openvino {

// A mixture of experts on static graphs. The host chooses each row's experts and groups the rows by expert.
// One graph then takes several groups at a time, with their experts' weights as inputs.
class ExpertRunner {
 public:
  // The arguments must outlive it, except for `loader`.
  ExpertRunner(const Plan& plan, GraphLoader& loader, const cpu::Vectors& vectors,
               const cpu::Kernels& kernels);

  // For the first `rows` rows. The others get zeros.
  void run(int layer, int rows, const HostRows& scores, const HostRows& input, const HostRows& sum);

 private:
  struct Expert {
    std::vector<Tensor> weights;
    float factor;  // Of its results.
  };

  struct Layer {
    std::shared_ptr<Request> call;
    GraphLoader::Tensors tensors;
    std::vector<Expert> experts;
  };

  struct Choice {
    int expert, row;
    float share;
  };

  void choose(int layer, int rows, const HostRows& scores);
  void run_groups(Layer& layer, const HostRows& input);

  const Plan& plan_;
  const cpu::Vectors& vectors_;
  const cpu::Kernels& kernels_;
  std::map<int, Layer> layers_;
  std::vector<Choice> choices_;                  // By expert.
  std::vector<std::span<const Choice>> groups_;  // Those of the next call.
  std::vector<float> scores_, result_, sums_;
  std::vector<int> ranking_;
};

}  // namespace octavo::openvino
