//! `lagInFrame` and `leadInFrame`. DataFusion's `lag` and `lead` ignore the frame, so they serve only where the frame
//! is sure to reach the row that is asked for.

use datafusion::sql::sqlparser::ast::{
    Expr, Function, NamedWindowDefinition, NamedWindowExpr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowType,
};

use super::build::{self, arguments, as_integer, call, function_name};
use super::rewriter::Rewriter;
use crate::functions::InFrame;
use crate::hidden::TYPE_DEFAULT;
use crate::{Error, Result};

impl Rewriter<'_> {
    pub(super) fn in_frame_call(&mut self, function: &Function, direction: InFrame) -> Result<Expr> {
        let name = function_name(function);
        let is_lag = direction == InFrame::Lag;
        let values = arguments(&function.args);
        let Some(window) = function.over.as_ref().filter(|_| (1..=3).contains(&values.len())) else {
            return Err(Error::query(format!("write {name}(value [, offset [, default]]) OVER (…)")));
        };
        let offset = values.get(1).map_or(Some(1), |offset| as_integer(offset));
        let offset = offset.ok_or_else(|| Error::unsupported(&format!("this offset of {name}"), "write a number"))?;
        let frame = frame_of(window, &self.named_windows);
        if !frame_reaches(frame.unwrap_or(&WindowFrame::default()), is_lag, offset) {
            let instead = "write ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING";
            return Err(Error::unsupported(&format!("{name} over a frame that may end before its offset"), instead));
        }
        let shifted = |value: Expr| {
            let mut shifted = call(if is_lag { "lag" } else { "lead" }, [value, build::number(offset)]);
            if let Expr::Function(function) = &mut shifted {
                function.over = Some(window.clone());
            }
            shifted
        };
        self.charge(values[0])?;
        let default = values.get(2).map_or_else(|| call(TYPE_DEFAULT, [values[0].clone()]), |given| (*given).clone());
        // A shifted constant is NULL only past the edge, which tells that from a NULL value.
        let parts = [shifted(build::number(1)), default, shifted(values[0].clone())];
        build::fill("CASE WHEN $1 IS NULL THEN $2 ELSE $3 END", &parts)
    }
}

fn frame_of<'a>(window: &'a WindowType, named: &'a [NamedWindowDefinition]) -> Option<&'a WindowFrame> {
    let name = match window {
        WindowType::WindowSpec(spec) if spec.window_frame.is_some() => return spec.window_frame.as_ref(),
        WindowType::WindowSpec(spec) => spec.window_name.as_ref()?,
        WindowType::NamedWindow(name) => name,
    };
    match &named.iter().find(|definition| definition.0.value == name.value)?.1 {
        NamedWindowExpr::WindowSpec(spec) => spec.window_frame.as_ref(),
        NamedWindowExpr::NamedWindow(_) => None,
    }
}

/// Whether the frame holds the current row, and every row up to `offset` before or after it.
fn frame_reaches(frame: &WindowFrame, is_before: bool, offset: usize) -> bool {
    use WindowFrameBound::{CurrentRow, Following, Preceding};
    let end = frame.end_bound.as_ref().unwrap_or(&CurrentRow);
    if matches!(frame.start_bound, Following(_)) || matches!(end, Preceding(_)) {
        return false;
    }
    match if is_before { &frame.start_bound } else { end } {
        Preceding(None) | Following(None) => true,
        Preceding(Some(rows)) | Following(Some(rows)) if frame.units == WindowFrameUnits::Rows => {
            as_integer(rows).is_some_and(|rows| rows >= offset)
        }
        _ => offset == 0,
    }
}
