#include "backend/openvino/run/expert_runner.h"

#include "backend/cpu/expert_choice.h"
#include "backend/cpu/packed_matrix.h"

namespace octavo::openvino {

ExpertRunner::ExpertRunner(const Plan& plan, GraphLoader& loader, const cpu::Vectors& vectors,
                           const cpu::Kernels& kernels)
    : plan_(plan), vectors_(vectors), kernels_(kernels), result_(plan.spec().hidden_size) {
  for (int index = 0; index < plan.spec().layer_count(); ++index) {
    const model::Experts* experts = plan.spec().layers[index].experts();
    if (experts == nullptr) continue;
    Layer& layer = layers_[index];
    layer.call = loader.connect(plan.first_experts(index).graph, /*has_constants=*/false, layer.tensors);
    for (int number = 1; number <= experts->count; ++number) {
      const Plan::ExpertGraph alone = plan.experts(index, {&number, 1});
      Expert& expert = layer.experts.emplace_back(Expert{.factor = alone.factors[0]});
      for (const Port port : std::span(alone.graph.inputs).subspan(1))
        expert.weights.push_back(plan.source().weights.tensor(port.index));
    }
  }
}

void ExpertRunner::choose(int layer, int rows, const HostRows& scores) {
  const model::Experts& experts = *plan_.spec().layers[layer].experts();
  scores_.resize(cpu::padded(experts.count));
  ranking_.resize(experts.count);
  choices_.clear();
  for (int row = 0; row < rows; ++row) {
    scores.read(row, scores_.data());
    cpu::choose_experts(kernels_, experts, vectors_.norm({layer, model::Role::choice_bias}), scores_.data(),
                        ranking_.data());
    for (const int expert : std::span(ranking_).first(experts.chosen))
      choices_.push_back({expert, row, scores_[expert]});
  }
  std::ranges::sort(choices_, {}, [](const Choice& choice) { return std::pair(choice.expert, choice.row); });
}

// Places that no group fills keep what they had, and their results are not read.
void ExpertRunner::run_groups(Layer& layer, const HostRows& input) {
  const HostRows gathered(layer.tensors.at({Port::gathered})),
      results(layer.tensors.at({Port::expert_results}));
  const auto group_rows = static_cast<int>(layer.tensors.at({Port::gathered}).type.shape[1]);
  std::size_t next_input = 1;
  for (int place = 0; place < std::ssize(groups_); ++place) {
    for (const Tensor& weight : layer.experts[groups_[place].front().expert].weights)
      layer.call->set_input(next_input++, weight);
    for (int row = place * group_rows; const Choice& choice : groups_[place])
      std::copy(input.row(choice.row), input.row(choice.row + 1), gathered.row(row++));
  }
  layer.call->infer();
  for (int place = 0; place < std::ssize(groups_); ++place) {
    for (int row = place * group_rows; const Choice& choice : groups_[place]) {
      results.read(row++, result_.data(), choice.share * layer.experts[choice.expert].factor);
      float* sum = &sums_[choice.row * result_.size()];
      std::transform(result_.begin(), result_.end(), sum, sum, std::plus());
    }
  }
  groups_.clear();
}

void ExpertRunner::run(int layer, int rows, const HostRows& scores, const HostRows& input,
                       const HostRows& sum) {
  const model::Experts& experts = *plan_.spec().layers[layer].experts();
  const int group_rows = plan_.rows_per_expert(experts);
  choose(layer, rows, scores);
  sums_.assign(rows * result_.size(), 0);
  groups_.clear();
  for (std::span<const Choice> left = choices_; !left.empty();) {
    int count = 1;
    while (count < std::min<std::ptrdiff_t>(group_rows, std::ssize(left)) &&
           left[count].expert == left[0].expert)
      ++count;
    groups_.push_back(left.first(count));
    left = left.subspan(count);
    if (left.empty() || std::ssize(groups_) == experts.chosen) run_groups(layers_.at(layer), input);
  }
  for (int row = 0; row < rows; ++row)
    sum.write(row, &sums_[row * result_.size()], plan_.source().ranges.branch(layer, model::Role::down));
  sum.clear_from(rows);
}

}  // namespace octavo::openvino
