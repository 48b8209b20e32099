//! The number in a tensor of one element.

use tfmsg_messages::tensorflow::TensorProto;

// The members of `DataType`.
const FLOAT: i32 = 1;
const DOUBLE: i32 = 2;
const INT32: i32 = 3;
const UINT8: i32 = 4;
const INT16: i32 = 5;
const INT8: i32 = 6;
const INT64: i32 = 9;
const BOOL: i32 = 10;
const BFLOAT16: i32 = 14;
const UINT16: i32 = 17;
const HALF: i32 = 19;
const UINT32: i32 = 22;
const UINT64: i32 = 23;

/// The value is in `tensor_content`, or in the list for its type; an empty list means zero.
pub fn only_number(tensor: &TensorProto) -> Option<f64> {
    if tensor.tensor_shape.iter().flat_map(|shape| &shape.dim).any(|dim| dim.size != 1) {
        return None;
    }
    macro_rules! value {
        ($type:ty, $list:ident, $convert:expr) => {
            match tensor.tensor_content.as_slice() {
                [] => $convert(tensor.$list.first().copied().unwrap_or_default()) as $type,
                content => <$type>::from_le_bytes(content.try_into().ok()?),
            }
        };
        ($type:ty, $list:ident) => {
            value!($type, $list, std::convert::identity)
        };
    }
    Some(match tensor.dtype {
        FLOAT => value!(f32, float_val).into(),
        DOUBLE => value!(f64, double_val),
        INT8 => value!(i8, int_val).into(),
        INT16 => value!(i16, int_val).into(),
        INT32 => value!(i32, int_val).into(),
        INT64 => value!(i64, int64_val) as f64,
        UINT8 => value!(u8, int_val).into(),
        UINT16 => value!(u16, int_val).into(),
        UINT32 => value!(u32, uint32_val).into(),
        UINT64 => value!(u64, uint64_val) as f64,
        BOOL => value!(u8, bool_val, u8::from).into(),
        HALF => half::f16::from_bits(value!(u16, half_val)).into(),
        BFLOAT16 => half::bf16::from_bits(value!(u16, half_val)).into(),
        _ => return None,
    })
}
