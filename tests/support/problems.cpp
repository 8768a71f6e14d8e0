#include "tests/support/problems.hpp"

#include <bit>
#include <cmath>

#include "perf/cases/compare.hpp"

namespace roikit::test {
namespace {

class Drawing {
 public:
  explicit Drawing(const Choose& choose) : number(choose) {}

  bool flag() const { return number(0, 1) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> options) const {
    return options.begin()[number(0, static_cast<int>(options.size()) - 1)];
  }
  template <class Enum>
  Enum up_to(Enum last) const {
    return static_cast<Enum>(number(0, static_cast<int>(last)));
  }

  // Mostly near [0, extent], often on a boundary between pixels, and now and then any float at all.
  float real(float extent) const {
    const int kind = number(0, 31);
    if (kind == 31)
      return std::bit_cast<float>(static_cast<std::uint32_t>(number(0, 0xffff)) << 16 |
                                  number(0, 0xffff));
    if (kind == 30)
      return one_of({NAN, INFINITY, -INFINITY, 3e38F, -3e38F, 1.6e7F, -1.6e7F, 1e6F, 1e-40F, -0.F});
    const float value = extent * static_cast<float>(number(-256, 1280)) / 1024;
    return kind < 22 ? value : std::round(2 * value) / 2;
  }

  Tensor reals(const Shape& shape, float extent) const {
    Tensor tensor({shape});
    std::generate_n(tensor.data<float>(), shape.elements(), [&] { return real(extent); });
    return tensor;
  }

  // What a YOLO tensor may hold in any column: a score, or NaN.
  Tensor fractions(const Shape& shape) const {
    Tensor tensor = reals(shape, 1);
    for (float& value : std::span(tensor.data<float>(), shape.elements()))
      value = std::clamp(value, 0.F, 1.F);
    return tensor;
  }

  // The same, with any float at all among each box's four coordinates.
  Tensor prediction(int images, int boxes, int columns, bool by_rows) const {
    Tensor tensor =
        fractions(by_rows ? Shape{images, boxes, columns} : Shape{images, columns, boxes});
    for (int64_t i = 0; i < tensor.shape().elements(); ++i) {
      if ((by_rows ? i : i / boxes) % columns < 4) tensor.data<float>()[i] = real(2);
    }
    return tensor;
  }

  Tensor features(const Shape& shape) const { return normal(shape, number(0, 255)); }
  Tensor map(int channels) const {
    return features({number(1, 3), channels, number(1, 24), number(1, 40)});
  }
  int channels() const { return flag() ? number(1, 18) : one_of({24, 31, 32, 33, 48, 65, 130}); }

  // Each row starts with the index of an image of `x`.
  Tensor rois(const Tensor& x, float extent, int columns = 5) const {
    Tensor rows = reals({number(0, 12), columns}, extent);
    for (int64_t row = 0; row < rows.shape()[0]; ++row)
      rows.data<float>()[row * columns] =
          static_cast<float>(number(0, static_cast<int>(x.shape()[0]) - 1));
    return rows;
  }

  const Choose& number;
};

}  // namespace

Problem draw_pooling(const Choose& choose) {
  const Drawing d(choose);
  const int rows = d.number(1, 5), columns = d.number(1, 5), ratio = d.number(0, 3),
            depth = d.channels();
  const float scale = d.one_of({1.F, 0.25F, 0.3F, 2.F});
  const auto on = [&](const auto& params, int channels, bool fractions = false, int width = 5) {
    const Tensor x = d.map(channels);
    const float extent = fractions ? 1 : static_cast<float>(x.shape()[3]) / scale;
    return Problem{make_node(params), {x, d.rois(x, extent, width)}, {1}};
  };
  const int few = depth % 19 + 1, cells_y = d.number(1, 3), cells_x = d.number(1, 3);
  switch (d.number(0, 6)) {
    case 0: {
      RoiAlignParams params{rows,
                            columns,
                            scale,
                            ratio,
                            d.up_to(RoiAlignParams::Alignment::centred),
                            d.up_to(RoiAlignParams::Mode::max_sample),
                            d.flag(),
                            BoxFormat::index_first};
      Problem problem = on(params, depth);
      params.mode = RoiAlignParams::Mode::average;
      problem.averaging = make_node(params);
      return problem;
    }
    case 1: return on(PsRoiAlignParams{rows, columns, scale, ratio}, few * rows * columns);
    case 2: {
      const auto method = d.up_to(RoiPoolParams::Method::max_summed);
      return on(RoiPoolParams{rows, columns, scale, method}, depth,
                method == RoiPoolParams::Method::bilinear);
    }
    case 3: {
      const auto mode = d.up_to(PsRoiPoolParams::Mode::bilinear);
      const bool cells = mode == PsRoiPoolParams::Mode::bilinear;
      return on(PsRoiPoolParams{rows, columns, cells ? 1 : scale, mode, few, cells_y, cells_x},
                few * (cells ? cells_y * cells_x : rows * columns), cells);
    }
    case 4: {
      const int classes = d.number(1, 3), parts = d.number(1, 3);
      Problem problem =
          on(DeformablePsRoiPoolParams{few * classes, rows, scale, cells_y, cells_x, parts, 0.2F},
             few * classes * rows * rows);
      if (d.flag()) return problem;
      problem.inputs.push_back(
          d.reals({problem.inputs[1].shape()[0], 2 * classes, parts, parts}, 1));
      problem.box_ports.push_back(2);
      return problem;
    }
    case 5:
      return on(RoiAlignRotatedParams{rows, columns, scale, ratio, d.flag(), d.flag(), d.flag()},
                depth, false, 6);
    default: {
      const Tensor fine = d.map(depth),
                   coarse = d.features({fine.shape()[0], depth, d.number(1, 9), d.number(1, 9)});
      const MultiLevelRoiAlignParams params{rows,
                                            columns,
                                            ratio,
                                            {0.5F, 0.25F},
                                            d.up_to(MultiLevelRoiAlignParams::Rule::place_in_list),
                                            16,
                                            1,
                                            d.flag()};
      return {make_node(params), {d.rois(fine, 60), fine, coarse}, {0}};
    }
  }
}

Problem draw_selection(const Choose& choose) {
  const Drawing d(choose);
  const int images = d.number(1, 2), classes = d.number(1, 4), boxes = d.number(0, 40),
            most = d.number(1, 50);
  const float overlap = d.one_of({0.5F, 0.F, 0.1F, 0.3F, 0.9F, 1.F}), least = d.one_of({0.F, 0.5F});
  const auto by_class = [&](int columns) {
    return Inputs{d.reals({images, boxes, columns}, 8), d.reals({images, classes, boxes}, 1),
                  tensor_of<int64_t>({1}, {most}), tensor_of({1}, {overlap}),
                  tensor_of({1}, {least})};
  };
  const auto exactly = [](const auto& params, Inputs inputs) {
    return Problem{make_node(params), std::move(inputs), {}, true};
  };
  switch (d.number(0, 5)) {
    case 0: {
      std::vector<int64_t> groups(boxes);
      std::generate(groups.begin(), groups.end(), [&] { return d.number(1, classes); });
      return exactly(NmsParams{.iou_threshold = overlap},
                     {d.reals({boxes, 4}, 8), d.reals({boxes}, 1), tensor_of({boxes}, groups)});
    }
    case 1: {
      NmsParams p{.per_class = true,
                  .encoding = d.up_to(NmsParams::Encoding::centre),
                  .with_scores = d.flag()};
      p.by_score = p.with_scores && d.flag();
      return exactly(p, by_class(4));
    }
    case 2: return exactly(NmsRotatedParams{d.flag(), d.flag()}, by_class(5));
    case 3: {
      DetectionOutputParams p{overlap,  least,    d.number(-1, 20), d.number(-1, 20), 0,
                              d.flag(), d.flag(), d.flag(),         d.flag(),         d.flag(),
                              3,        5,        d.flag(),         d.flag()};
      p.form = d.up_to(DetectionOutputParams::Form::opencv);
      p.objectness_threshold = 0.5;
      p.by_score = d.flag();
      p.y_first = d.flag();
      const bool is_opencv = p.form == DetectionOutputParams::Form::opencv;
      const int priors = boxes + 1, all = classes + 1, size = p.normalized || is_opencv ? 4 : 5;
      Inputs inputs{d.reals({images, priors * 4 * (p.share_location ? 1 : all)}, 1),
                    d.reals({images, priors * all}, 1),
                    d.reals({1, p.variance_in_target ? 1 : 2, priors * size}, 1)};
      if (is_opencv) {
        inputs.push_back(tensor_of<int32_t>({2}, {2, 3}));
      } else if (d.flag()) {
        inputs.insert(inputs.end(),
                      {d.reals({images, 2 * priors}, 1), d.reals(inputs[0].shape(), 1)});
      }
      return exactly(p, inputs);
    }
    case 4: {
      const int height = d.number(1, 3), width = d.number(1, 4);
      return exactly(
          GenerateProposalsParams{least, overlap, most, d.number(1, 30), d.flag()},
          {d.reals({images, d.number(3, 4)}, 20), d.reals({height, width, classes, 4}, 20),
           d.reals({images, classes * 4, height, width}, 1),
           d.reals({images, classes, height, width}, 1)});
    }
    default: {
      using Source = SelectDetectionsParams::Source;
      SelectDetectionsParams p{d.one_of({Source::boxes_and_scores, Source::yolo_v5, Source::yolo_v8,
                                         Source::yolo_v8_transposed}),
                               d.flag(),
                               d.flag(),
                               least,
                               overlap,
                               d.flag(),
                               d.flag(),
                               d.number(-1, 0),
                               most,
                               d.number(1, 200)};
      p.inclusive = d.flag();
      p.any_corners = d.flag();
      if (p.source == Source::boxes_and_scores) {
        const Shape corners = d.flag() ? Shape{images, boxes, 4} : Shape{images, boxes, classes, 4};
        return exactly(p, {d.reals(corners, 8), d.reals({images, boxes, classes}, 1)});
      }
      p.logits = false;
      p.rotated = false;
      p.classes = d.flag() ? classes : 0;
      if (d.flag()) p.wanted_classes = {0, d.number(1, 4)};
      const int columns =
          (p.source == Source::yolo_v5 ? 5 : 4) + classes + (p.classes > 0 ? d.number(0, 3) : 0);
      return exactly(p, {d.prediction(images, boxes, columns, p.source != Source::yolo_v8)});
    }
  }
}

Problem draw_stage(const Choose& choose) {
  const Drawing d(choose);
  const int images = d.number(1, 2), anchors = d.number(1, 3), classes = d.number(2, 5);
  const int before = d.number(1, 40), after = d.number(1, 30);
  const double overlap = d.one_of({0.5, 0.0, 0.2, 0.9}),
               least = d.one_of({0.0, 0.05, 0.3, 0.6, 1.0});
  const auto side = [&] { return static_cast<float>(d.number(2, 80)) / 2; };
  const auto sizes = [&](int columns) {
    std::vector<float> all(images * columns);
    for (int i = 0; i < std::ssize(all); ++i) all[i] = i % columns < 2 ? side() : side() / 20;
    return tensor_of({images, columns}, all);
  };
  const auto exactly = [](const auto& params, Inputs inputs) {
    return Problem{make_node(params), std::move(inputs), {}, true};
  };
  // `channels` are those of an anchor in each map of a level.
  const auto pyramid = [&](std::initializer_list<int> channels) {
    Inputs inputs{sizes(2), {}};
    int64_t all = 0;
    for (int level = d.number(1, 3); level > 0; --level) {
      const int rows = d.number(1, 3), columns = d.number(1, 6);
      for (const int each : channels)
        inputs.push_back(d.reals({images, anchors * each, rows, columns}, 2));
      all += anchors * rows * columns;
    }
    inputs[1] = d.reals({all, 4}, 30);
    return inputs;
  };
  switch (d.number(0, 4)) {
    case 0: {
      const ProposalParams p{d.up_to(ProposalParams::Form::opencv),
                             {0.5F, 2},
                             std::vector<float>(anchors, side() / 8),
                             d.number(1, 8),
                             d.number(1, 8),
                             before,
                             after,
                             overlap,
                             20 * least,
                             d.flag(),
                             d.flag(),
                             d.flag(),
                             d.flag(),
                             10,
                             5};
      const int rows = d.number(1, 4), columns = d.number(1, 5);
      return exactly(p, {d.reals({images, 4 * anchors, rows, columns}, 1),
                         d.reals({images, 8 * anchors, rows, columns}, 3), sizes(d.number(3, 4))});
    }
    case 1:
      return exactly(PyramidProposalParams{before, after, overlap, least, 2 * overlap},
                     pyramid({1, 4}));
    case 2: {
      const DenseDetectionsParams p{d.up_to(DenseDetectionsParams::Model::ssd), least, overlap,
                                    before, after};
      return exactly(p, p.model == DenseDetectionsParams::Model::fcos ? pyramid({classes, 4, 1})
                                                                      : pyramid({classes, 4}));
    }
    case 3: {
      const int rows = d.number(0, 40);
      const Tensor rois = d.reals({rows, 5}, 30);
      for (int row = 0; row < rows; ++row)
        rois.data<float>()[5 * row] = static_cast<float>(d.number(-1, images - 1));
      return exactly(RoiDetectionsParams{least, overlap, after},
                     {d.reals({rows, classes}, 4),
                      d.reals({rows, d.one_of({4 * classes, 4, 8})}, 5), rois, sizes(2)});
    }
    default: {
      AnchorsParams p{d.up_to(AnchorsParams::Grid::centres)};
      Inputs inputs{tensor_of({2}, {2 * side(), 2 * side()})};
      for (int level = 0; level < images; ++level) {
        p.levels.push_back(
            {std::vector(anchors, std::array{side(), side()}), d.one_of({0.0, 8.0})});
        p.levels.back().sizes.push_back({side(), side()});
        inputs.push_back(d.map(1));
      }
      return exactly(p, inputs);
    }
  }
}

Problem draw_decoding(const Choose& choose) {
  const Drawing d(choose);
  const int anchors = d.number(1, 3), classes = d.number(1, 20);
  const Tensor x = d.map(anchors * (5 + classes));
  switch (d.number(0, 3)) {
    case 0: return {make_node(YoloBoxHeadParams{anchors, classes}), {x}};
    case 1: return {make_node(RegionYoloParams{anchors, 4, classes, d.flag()}), {x}};
    case 2:
      return {make_node(YoloBoxParams{std::vector<std::array<float, 2>>(anchors, {3, 5}), classes,
                                      0, d.number(8, 32), d.flag()}),
              {x, tensor_of({x.shape()[0], 2}, std::vector<int32_t>(2 * x.shape()[0], 4))}};
    default: {
      PriorBoxParams p{.step = d.up_to(PriorBoxParams::Step::height_ratio),
                       .step_x = 0.5F,
                       .step_y = 0.25F,
                       .clip = d.up_to(PriorBoxParams::Clip::all)};
      for (int i = 0; i < classes; ++i)
        p.priors.push_back(
            {static_cast<float>(d.number(1, 99)), static_cast<float>(d.number(1, 99))});
      const auto pair = [&](int least, int most) {
        return tensor_of<int32_t>({2}, {d.number(least, most), d.number(least, most)});
      };
      return {make_node(p), {pair(1, 20), pair(50, 500)}};
    }
  }
}

std::string difference_from_reference(const Problem& problem, const PrimitiveDesc& desc,
                                      const std::vector<Tensor>& outputs) {
  const std::vector<Tensor> want =
      cases::reference_outputs(*problem.node, problem.inputs, desc.precision, 1);
  // A NaN score or coordinate may come out of a selection.
  return cases::difference(
      outputs, want,
      problem.exact ? cases::Tolerance{.nans_match = true} : cases::Tolerance{2e-5, 1e-5});
}

}  // namespace roikit::test
