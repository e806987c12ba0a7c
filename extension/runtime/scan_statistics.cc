#include "extension/runtime/scan_statistics.h"

#include "core/operators/leaf_sampler.h"
#include "core/storage/leaf_cursor.h"
#include "extension/runtime/operator_builder.h"

namespace hashagg {

BtreeSize ScanStatistics::MeasureBtree(const Relation& table, const std::string& index) {
  const TableReader reader(table, index, inputs_.OpenPages(table.schema), inputs_.context());
  const LeafCursor cursor(reader.tree);
  return {static_cast<double>(cursor.estimated_row_count()),
          static_cast<double>(cursor.estimated_leaves() * reader.tree.reader->page_size())};
}

BtreeSize ScanStatistics::GetSize(size_t table, const std::string& index) {
  const JoinGraph::Table& measured = graph_.tables[table];
  if (measured.relation != nullptr) return MeasureBtree(*measured.relation, index);
  const RowStore& rows = inputs_.FetchRows(measured.sql);
  return {static_cast<double>(rows.row_count()),
          static_cast<double>(rows.row_count() * rows.column_count() * sizeof(Value))};
}

double ScanStatistics::EstimateSelectivity(size_t table, const std::vector<Term>& terms) {
  const JoinGraph::Table& sampled = graph_.tables[table];
  // A term that can fail is a fallback here, since SQLite's plan may not reach the sampled rows.
  const OperatorPtr scan = sampled.relation != nullptr
                               ? MakeOperator(PageScan{table})
                               : MakeOperator(StatementScan{sampled.sql, table});
  const std::unique_ptr<DirectSource> source = BuildDirectSource(
      query_, graph_, *MakeOperator(Project{.reorders_terms = true}, {AddFilter(terms, scan)}),
      inputs_);
  ScanPipeline& pipeline = source->pipeline;
  Host& host = inputs_.context().host;
  if (sampled.relation != nullptr)
    return hashagg::EstimateSelectivity(pipeline.reader->tree, pipeline.reader->program, host);
  return hashagg::EstimateSelectivity(*pipeline.stored_rows, pipeline.input_program, host);
}

bool ScanStatistics::IsClustered(size_t table, const std::string& index) {
  const Relation& relation = *graph_.tables[table].relation;
  RunContext& context = inputs_.context();
  if (context.catalog().GetLayout(relation).without_rowid) return false;
  TableReader reader(relation, index, inputs_.OpenPages(relation.schema), context);
  reader.program.AddOutput(reader.Column(Binding::kRowid).node);
  const BtreeSize size = MeasureBtree(relation, "");
  const double rows_per_page = size.row_count * reader.tree.reader->page_size() / size.byte_count;
  return HasClusteredValues(reader.tree, reader.program, static_cast<uint64_t>(rows_per_page) + 1,
                            context.host);
}

double ScanStatistics::EstimateLeadingValueCount(size_t table, const std::string& index) {
  const Relation& relation = *graph_.tables[table].relation;
  RunContext& context = inputs_.context();
  TableReader reader(relation, index, inputs_.OpenPages(relation.schema), context);
  reader.program.AddOutput(
      reader.Column(context.catalog().GetIndexLayout(relation, index).fields[0].column).node);
  return EstimateDistinctCount(reader.tree, reader.program, MeasureBtree(relation, index).row_count,
                               context.host);
}

}  // namespace hashagg
