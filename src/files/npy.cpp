#include "src/files/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <vector>

#include "jit/base/fail.hpp"
#include "layouts/elements.hpp"
#include "layouts/memory.hpp"

namespace roikit::files {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = 1 << 16;

struct Header {
  char kind;  // 'f', 'i' or 'u'
  int size;
  bool big_endian, fortran_order;
  Shape shape;
};

std::string read_bytes(std::istream& in, std::size_t count) {
  std::string bytes(count, '\0');
  if (!in.read(bytes.data(), static_cast<std::streamsize>(count)))
    fail("the .npy header is cut short");
  return bytes;
}

std::string_view trimmed(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\n"), text.size()));
}

// The header is a Python dictionary. This gives the text from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  for (const char quote : {'\'', '"'}) {
    const std::size_t at = header.find(fmt::format("{0}{1}{0}", quote, key));
    if (at == std::string_view::npos) continue;
    const std::string_view rest = trimmed(header.substr(at + key.size() + 2));
    if (rest.starts_with(':')) return trimmed(rest.substr(1));
  }
  fail("the .npy header has no '{}'", key);
}

Shape parse_shape(std::string_view text) {
  const std::string_view whole = text.substr(0, std::min<std::size_t>(text.find(')'), 79) + 1);
  const auto refuse = [&] { fail("the .npy shape is {}; must be a tuple of sizes", whole); };
  if (!text.starts_with('(')) refuse();
  std::vector<int64_t> dims;
  for (text = trimmed(text.substr(1)); !text.starts_with(')');) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), dims.emplace_back());
    if (error != std::errc()) refuse();
    text = text.substr(end - text.data());
    text = trimmed(text.substr(text.starts_with('L') ? 1 : 0));  // as Python 2 wrote them
    if (!text.starts_with(',') && !text.starts_with(')')) refuse();
    if (text.starts_with(',')) text = trimmed(text.substr(1));
  }
  return Shape(dims);
}

Header read_header(std::istream& in) {
  if (read_bytes(in, magic.size()) != magic)
    fail("this is not a .npy file: it must start with \\x93NUMPY");
  const int version = static_cast<unsigned char>(read_bytes(in, 2)[0]);
  if (version < 1 || version > 3) fail("the .npy version is {}; must be 1, 2 or 3", version);
  uint32_t length = 0;
  const std::string length_bytes = read_bytes(in, version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > longest_header)
    fail("the .npy header has {} bytes; the limit is {}", length, longest_header);
  const std::string text = read_bytes(in, length);

  const std::string_view type = value_of(text, "descr"), order = value_of(text, "fortran_order");
  const auto one_of = [&](std::size_t at, std::string_view letters) {
    return at < type.size() && letters.find(type[at]) != std::string_view::npos;
  };
  if (!one_of(0, "'\"") || !one_of(1, "<>=|") || !one_of(2, "fiu") ||
      !one_of(3, type[2] == 'f'   ? "248"
                 : type[2] == 'u' ? "124"
                                  : "1248") ||
      !one_of(4, "'\"")) {
    fail_as(ErrorKind::invalid_type,
            "the .npy dtype is {:.40}; must be a float or an integer that fits int64",
            type.substr(0, type.find(',')));
  }
  if (!order.starts_with("True") && !order.starts_with("False")) {
    fail("the .npy fortran_order is {:.10}; must be True or False", order);
  }
  return {type[2], type[3] - '0', type[1] == '>', order.starts_with("True"),
          parse_shape(value_of(text, "shape"))};
}

void store_element(const Header& header, const char* raw, const Tensor& tensor, int64_t index) {
  std::array<char, 8> bytes{};
  header.big_endian ? std::reverse_copy(raw, raw + header.size, bytes.begin())
                    : std::copy_n(raw, header.size, bytes.begin());
  const auto bits = bits_as<std::uint64_t>(bytes);
  if (header.kind == 'f') {
    tensor.data<float>()[index] = header.size == 8   ? static_cast<float>(bits_as<double>(bits))
                                  : header.size == 4 ? bits_as<float>(static_cast<uint32_t>(bits))
                                                     : from_f16(static_cast<uint16_t>(bits));
    return;
  }
  const int unused = header.kind == 'i' ? 64 - 8 * header.size : 0;
  const int64_t value = static_cast<int64_t>(bits << unused) >> unused;
  if (tensor.type() == DataType::i64) {
    tensor.data<int64_t>()[index] = value;
  } else {
    tensor.data<int32_t>()[index] = static_cast<int32_t>(value);
  }
}

// The place in C order of the element that comes `position`th in Fortran order.
int64_t from_fortran(const Shape& shape, int64_t position) {
  int64_t index = 0;
  for (const int64_t size : shape) {
    index = index * size + position % size;
    position /= size;
  }
  return index;
}

}  // namespace

Tensor read_npy(std::istream& in) {
  const Header header = read_header(in);
  // The size is checked before anything is allocated, since a header can claim anything.
  const int64_t count = header.shape.elements(), start = in.tellg();
  const int64_t present = static_cast<int64_t>(in.seekg(0, std::ios::end).tellg()) - start;
  if (present != count * header.size) {
    fail("the .npy data has {} bytes; shape {} needs {}", present, to_string(header.shape),
         count * header.size);
  }
  in.seekg(start);
  check_stored_size("the .npy data", header.shape);

  const bool wide = header.size == 8 || (header.size == 4 && header.kind == 'u');
  Tensor tensor({header.shape, header.kind == 'f' ? DataType::f32
                               : wide             ? DataType::i64
                                                  : DataType::i32});
  if (!header.big_endian && !header.fortran_order &&
      header.size == static_cast<int>(size_of(tensor.type()))) {
    in.read(tensor.data<char>(), present);
  } else {
    constexpr int64_t step = 4096;
    std::vector<char> raw(step * header.size);
    for (int64_t first = 0; first < count; first += step) {
      const int64_t size = std::min(step, count - first);
      in.read(raw.data(), size * header.size);
      for (int64_t i = 0; i < size; ++i) {
        store_element(header, &raw[i * header.size], tensor,
                      header.fortran_order ? from_fortran(header.shape, first + i) : first + i);
      }
    }
  }
  if (!in) fail("the .npy data cannot be read");
  return tensor;
}

std::ifstream open_file(const std::filesystem::path& path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (error) fail("cannot open it: {}", error.message());
  if (!std::filesystem::is_regular_file(status)) fail("it must be a regular file");
  std::ifstream in(path, std::ios::binary);
  if (!in) fail("cannot open it: {}", std::generic_category().message(errno));
  return in;
}

Tensor read_npy(const std::filesystem::path& path) {
  return within(path.string(), [&] {
    std::ifstream in = open_file(path);
    return read_npy(in);
  });
}

void write_npy(std::ostream& out, const TensorView& tensor) {
  const Shape& shape = tensor.shape();
  std::string header =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  is_real(tensor.type()) ? 'f' : 'i', size_of(tensor.type()),
                  fmt::join(shape.begin(), shape.end(), ", "), shape.rank() == 1 ? "," : "");
  constexpr int64_t preamble = 10;  // The format aligns the data to 64 bytes.
  header.resize(round_up(preamble + std::ssize(header) + 1, 64) - preamble, ' ');
  header.back() = '\n';
  out << magic << '\1' << '\0' << static_cast<char>(header.size() % 256)
      << static_cast<char>(header.size() / 256) << header;
  out.write(tensor.data<char>(), static_cast<std::streamsize>(tensor.desc().bytes()));
}

}  // namespace roikit::files
