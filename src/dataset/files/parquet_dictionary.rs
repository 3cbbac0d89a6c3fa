//! Reads a Parquet column that has a dictionary as indices into that.
//!
//! The crate would copy an entry for each row, which was a third of the time of reading a history.
//! It gives the indices if it is handed a dictionary of the numbers from 0 in place of the real one.

use std::sync::Arc;

use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::Int32Type;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescriptor, Type};

pub(super) struct Dictionary {
    pub(super) entries: ColumnReader,
    pub(super) entry_count: usize,
    pub(super) indices: ColumnReaderImpl<Int32Type>,
}

impl Dictionary {
    /// `None` unless the footer says that every page of the column uses its dictionary.
    pub(super) fn of(group: &dyn RowGroupReader, position: usize) -> Result<Option<Self>> {
        let chunk = group.metadata().column(position);
        let has_only =
            |encoding| chunk.page_encoding_stats_mask().is_some_and(|mask| mask.is_only(encoding));
        if !has_only(Encoding::RLE_DICTIONARY) && !has_only(Encoding::PLAIN_DICTIONARY) {
            return Ok(None);
        }
        let mut pages = group.get_column_page_reader(position)?;
        let Some(Page::DictionaryPage { buf, num_values, encoding, is_sorted }) =
            pages.get_next_page()?
        else {
            return Ok(None);
        };
        if num_values as usize > buf.len() {
            return Err(ParquetError::General("a dictionary is too short".to_owned()));
        }

        let column = chunk.column_descr();
        let never_null = ColumnDescriptor::new(column.self_type_ptr(), 0, 0, column.path().clone());
        let entries = Page::DataPage {
            buf,
            num_values,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let integers =
            Arc::new(Type::primitive_type_builder("index", PhysicalType::INT32).build()?);
        let of_integers =
            ColumnDescriptor::new(integers, column.max_def_level(), 0, column.path().clone());
        let numbers: Vec<u8> = (0..num_values).flat_map(u32::to_le_bytes).collect();
        let numbers = Page::DictionaryPage { buf: numbers.into(), num_values, encoding, is_sorted };
        Ok(Some(Self {
            entries: get_column_reader(
                Arc::new(never_null),
                Box::new(Pages { first: Some(entries), rest: None }),
            ),
            entry_count: num_values as usize,
            indices: ColumnReaderImpl::new(
                Arc::new(of_integers),
                Box::new(Pages { first: Some(numbers), rest: Some(pages) }),
            ),
        }))
    }
}

/// A page of our own, and then those of the file.
struct Pages {
    first: Option<Page>,
    rest: Option<Box<dyn PageReader>>,
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match (self.first.take(), &mut self.rest) {
            (None, Some(rest)) => rest.get_next_page(),
            (first, _) => Ok(first),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.rest.as_mut().map_or(Ok(None), |rest| rest.peek_next_page())
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}
