// The perf tool's rows, as a table, JSON, CSV or a page.
#pragma once

#include <nlohmann/json.hpp>

#include "perf/row.hpp"

namespace roikit::perf {

/// The headings of a table, and a row's cells. The first `text_columns` are not numbers.
constexpr std::size_t text_columns = 4;
std::vector<std::string> headings(const Table& table);
std::vector<std::string> cells(const Row& row);

/// A table's name, and a line with its operator, dialect and attributes, which a graph lacks.
std::string title(const Table& table);
std::string subtitle(const Table& table);

void print_table(const Table& table);
nlohmann::ordered_json as_json(const std::vector<Table>& tables);
void print_csv(const std::vector<Table>& tables);
/// A page with a chart for each table, which needs no other file.
std::string as_html(const std::vector<Table>& tables);

}  // namespace roikit::perf
