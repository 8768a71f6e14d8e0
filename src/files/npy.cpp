#include "src/files/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <vector>

#include "base/elements.hpp"
#include "base/fail.hpp"
#include "base/memory.hpp"

namespace roikit::files {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = 1 << 16;
constexpr std::string_view zip_magic = "PK";

void (*open_watcher)(const std::filesystem::path&) = nullptr;

struct Header : NpyContents {
  bool big_endian, fortran_order;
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
  text = trimmed(text.substr(1));
  while (!text.starts_with(')')) {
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
  const std::string start = read_bytes(in, magic.size());
  if (start.starts_with(zip_magic))
    fail("this is a zip archive, such as an .npz; unpack it, and name one of the .npy files in it");
  if (start != magic) fail("this is not a .npy file: it must start with \\x93NUMPY");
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
  if (!one_of(0, "'\"") || !one_of(1, "<>=|") || !one_of(2, "fiub") ||
      !one_of(3, type[2] == 'f'   ? "248"
                 : type[2] == 'b' ? "1"
                                  : "1248") ||
      !one_of(4, "'\"")) {
    fail_as(ErrorKind::invalid_type,
            "the .npy dtype is {:.40}; must be bool, or a float or an integer of at most 64 bits",
            type.substr(0, type.find(',')));
  }
  if (!order.starts_with("True") && !order.starts_with("False")) {
    fail("the .npy fortran_order is {:.10}; must be True or False", order);
  }
  const char kind = type[2] == 'b' ? 'u' : type[2];  // a bool is a byte of 0 or 1
  return {{parse_shape(value_of(text, "shape")), kind, type[3] - '0'},
          type[1] == '>',
          order.starts_with("True")};
}

// The length is checked before anything is allocated, since a header can claim anything.
Header read_checked_header(std::istream& in) {
  const Header header = read_header(in);
  const int64_t needed = header.shape.elements() * header.size, start = in.tellg();
  const int64_t present = static_cast<int64_t>(in.seekg(0, std::ios::end).tellg()) - start;
  if (present != needed) {
    fail("the .npy data has {} bytes; shape {} needs {}", present, to_string(header.shape), needed);
  }
  in.seekg(start);
  check_stored_size("the .npy data", header.shape);
  return header;
}

std::uint64_t bits_of(const Header& header, const char* raw) {
  std::array<char, 8> bytes{};
  std::copy_n(raw, header.size, bytes.begin());
  if (header.big_endian) std::reverse(bytes.begin(), bytes.begin() + header.size);
  return bits_as<std::uint64_t>(bytes);
}

template <class Number>
void store_number(Number value, const Tensor& tensor, int64_t index) {
  if (is_real(tensor.type())) {
    if (tensor.type() == DataType::f64) {
      tensor.data<double>()[index] = static_cast<double>(value);
    } else {
      tensor.data<float>()[index] = static_cast<float>(value);
    }
    return;
  }
  bool fits = true;
  if constexpr (std::is_same_v<Number, double>) {
    fits = value == std::floor(value) && value >= -0x1p63 && value < 0x1p63;
  } else if constexpr (std::is_unsigned_v<Number>) {
    fits = value <= INT64_MAX;
  }
  if (!fits) fail("element {} is {}; must be a whole number that fits int64", index, value);
  store_integer(tensor.data(), tensor.type(), index, static_cast<int64_t>(value));
}

void store_element(const Header& header, const char* raw, const Tensor& tensor, int64_t index) {
  const std::uint64_t bits = bits_of(header, raw);
  if (header.kind == 'u') {
    store_number(bits, tensor, index);
  } else if (header.kind == 'i') {
    const int unused = 64 - 8 * header.size;
    store_number(static_cast<int64_t>(bits << unused) >> unused, tensor, index);
  } else if (header.size == 8) {
    store_number(bits_as<double>(bits), tensor, index);
  } else {
    const float value = header.size == 4 ? bits_as<float>(static_cast<uint32_t>(bits))
                                         : from_f16(static_cast<uint16_t>(bits));
    store_number(double{value}, tensor, index);
  }
}

char letter_of(NumberKind kind) {
  switch (kind) {
    case NumberKind::real: return 'f';
    case NumberKind::signed_integer: return 'i';
    case NumberKind::unsigned_integer: return 'u';
    case NumberKind::truth: break;
  }
  return 'b';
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

std::string NpyContents::dtype() const {
  return fmt::format("{}{}", kind == 'f' ? "float" : kind == 'i' ? "int" : "uint", 8 * size);
}

DataType NpyContents::type_as(Numbers numbers) const {
  if (numbers == Numbers::reals) return DataType::f32;
  if (numbers == Numbers::wide_reals) return DataType::f64;
  if (kind == 'f') return numbers == Numbers::integers ? DataType::i64 : DataType::f32;
  return size == 8 || (size == 4 && kind == 'u') ? DataType::i64 : DataType::i32;
}

Tensor read_npy(std::istream& in, Numbers numbers) {
  const Header header = read_checked_header(in);
  const int64_t count = header.shape.elements();
  Tensor tensor({header.shape, header.type_as(numbers)});
  const bool same_type = header.kind == (is_real(tensor.type()) ? 'f' : 'i') &&
                         header.size == static_cast<int>(size_of(tensor.type()));
  if (same_type && !header.big_endian && !header.fortran_order) {
    in.read(tensor.data<char>(), count * header.size);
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
  if (open_watcher != nullptr) open_watcher(path);
  return in;
}

void watch_opened_files(void (*watcher)(const std::filesystem::path&)) { open_watcher = watcher; }

Tensor read_npy(const std::filesystem::path& path, Numbers numbers) {
  return within(path.string(), [&] {
    std::ifstream in = open_file(path);
    return read_npy(in, numbers);
  });
}

NpyContents peek_npy(const std::filesystem::path& path) {
  return within(path.string(), [&]() -> NpyContents {
    std::ifstream in = open_file(path);
    return read_checked_header(in);
  });
}

void write_npy(std::ostream& out, const TensorView& tensor) {
  const Shape& shape = tensor.shape();
  std::string header =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  letter_of(traits_of(tensor.type()).kind), size_of(tensor.type()),
                  fmt::join(shape.begin(), shape.end(), ", "), shape.rank() == 1 ? "," : "");
  constexpr int64_t preamble = 10;  // The format aligns the data to 64 bytes.
  header.resize(round_up(preamble + std::ssize(header) + 1, 64) - preamble, ' ');
  header.back() = '\n';
  out << magic << '\1' << '\0' << static_cast<char>(header.size() % 256)
      << static_cast<char>(header.size() / 256) << header;
  out.write(tensor.data<char>(), static_cast<std::streamsize>(tensor.desc().bytes()));
}

}  // namespace roikit::files
