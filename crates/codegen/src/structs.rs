//! Writes a struct for each message, with its decoder, encoder and reflection. The code is thin:
//! each arm calls a function of `tfmsg_messages::codec`. Enums are written as prost-build would.

use std::collections::BTreeMap;

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote};
use tfmsg_schema::{EnumType, Field, Kind, MessageType, Schema, Shape};

const DELIMITED: u32 = 2;

#[derive(Default)]
struct Module {
    items: TokenStream,
    children: BTreeMap<String, Module>,
}

pub fn generate(schema: &Schema) -> TokenStream {
    let mut root = Module::default();
    let messages = schema.messages.iter();
    let messages =
        messages.map(|message| (message.full_name, Generator { schema, message }.items()));
    let enums = schema.enums.iter().enumerate().map(|(id, e)| (e.full_name, enumeration(id, e)));
    for (full_name, items) in messages.chain(enums) {
        let module = (module_names(full_name))
            .fold(&mut root, |module, name| module.children.entry(name).or_default());
        module.items.extend(items);
    }
    modules(&root)
}

fn modules(parent: &Module) -> TokenStream {
    let children = parent.children.iter().map(|(name, module)| {
        let (name, items, children) = (raw(name), &module.items, modules(module));
        quote!(pub mod #name { use crate::support as rt; #items #children })
    });
    quote!(#(#children)*)
}

/// Fields hold plain numbers, which these convert from and to. An alias has no variant.
fn enumeration(id: usize, declared: &EnumType) -> TokenStream {
    let name = declared.name();
    let values = declared.values.iter().filter(|value| declared.name_of(value.1) == Some(value.0));
    let variants = values.map(|(value, number)| {
        let whole = value.to_upper_camel_case();
        let short = whole.strip_prefix(&name.to_upper_camel_case());
        let variant =
            raw(short.filter(|rest| rest.starts_with(char::is_uppercase)).unwrap_or(&whole));
        quote!(#variant = #number)
    });
    let name = raw(name);
    quote! {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, prost::Enumeration)]
        #[repr(i32)]
        pub enum #name { #(#variants),* }

        impl #name {
            pub fn as_str_name(&self) -> &'static str {
                crate::ENUMS[#id].name_of(*self as i32).expect("a declared value")
            }

            pub fn from_str_name(name: &str) -> Option<Self> {
                crate::ENUMS[#id].number_of(name)?.try_into().ok()
            }
        }
    }
}

fn module_names(full_name: &str) -> impl Iterator<Item = String> {
    let (scope, _) = full_name.rsplit_once('.').expect("a package");
    scope.split('.').map(|part| part.to_snake_case())
}

/// From the root of the crate.
pub fn struct_path(message: &MessageType) -> TokenStream {
    let (modules, name) =
        (module_names(message.full_name).map(|name| raw(&name)), raw(message.name()));
    quote!(#(#modules::)*#name)
}

fn raw(name: &str) -> Ident {
    Ident::new_raw(name, Span::call_site())
}

fn wire_type(kind: Kind) -> u32 {
    match kind {
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => 1,
        Kind::String | Kind::Bytes | Kind::Message(_) => DELIMITED,
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => 5,
        _ => 0,
    }
}

fn key(field: &Field, wire_type: u32) -> Literal {
    Literal::u32_unsuffixed(field.number << 3 | wire_type)
}

/// What one field adds to each generated function.
struct FieldCode {
    /// Empty for a member of a oneof.
    declaration: TokenStream,
    /// Arms of a match on the key.
    read: TokenStream,
    write: TokenStream,
    get: TokenStream,
    get_mut: TokenStream,
    clear: TokenStream,
}

struct Generator<'a> {
    schema: &'a Schema,
    message: &'a MessageType,
}

impl Generator<'_> {
    fn items(&self) -> TokenStream {
        let MessageType { id, package, full_name, .. } = self.message;
        let (name, short_name) = (raw(self.message.name()), self.message.name());
        let code: Vec<_> = self.message.fields.iter().map(|field| self.field(field)).collect();
        let part = |pick: fn(&FieldCode) -> &TokenStream| code.iter().map(pick).collect::<Vec<_>>();
        let (declarations, reads) = (part(|c| &c.declaration), part(|c| &c.read));
        let (gets, gets_mut, clears) = (part(|c| &c.get), part(|c| &c.get_mut), part(|c| &c.clear));
        let writes = self.message.by_number.iter().rev().map(|i| &code[usize::from(*i)].write);
        let strings = (self.message.fields.iter())
            .filter(|field| field.is_singular() && matches!(field.kind, Kind::String | Kind::Bytes))
            .map(|field| &code[field.index].get);
        let indices: Vec<_> = (0..code.len()).collect();
        let oneofs = (0..self.message.oneofs.len()).filter(|i| !self.message.oneofs[*i].synthetic);
        let (oneof_fields, oneof_enums): (Vec<_>, Vec<_>) = oneofs.map(|i| self.oneof(i)).unzip();
        quote! {
            #[derive(Clone, Default)]
            pub struct #name { #(#declarations)* #(#oneof_fields)* pub unknown_fields: rt::Unknown }
            #(#oneof_enums)*

            impl rt::Reflect for #name {
                fn message_type(&self) -> &'static tfmsg_schema::MessageType {
                    &crate::MESSAGES[#id]
                }

                fn unknown(&self) -> &rt::Unknown {
                    &self.unknown_fields
                }

                fn unknown_mut(&mut self) -> &mut rt::Unknown {
                    &mut self.unknown_fields
                }

                fn share(&self) -> crate::Shared {
                    rt::Arc::new(self.clone())
                }

                fn merge_fields(
                    &mut self, mut key: u32, mut start: Option<usize>, reader: &mut rt::Reader,
                ) -> rt::Result<()> {
                    loop {
                        let outcome = match key {
                            #(#reads)*
                            _ => self.unknown_fields.keep(reader, key, start),
                        };
                        if let Err(error) = outcome {
                            return Err(rt::locate(error, #id, key));
                        }
                        if !reader.has_more() {
                            return Ok(());
                        }
                        (start, key) = (Some(reader.position()), reader.key()?);
                    }
                }

                fn write_wire(&self, writer: &mut rt::Writer) {
                    self.unknown_fields.write(writer);
                    #(#writes;)*
                }

                fn string_bytes(&self) -> usize {
                    self.unknown_fields.bytes().len() #(+ rt::string_bytes(#strings))*
                }

                fn field(&self, index: usize) -> rt::FieldRef<'_> {
                    match index { #(#indices => #gets,)* _ => rt::no_such_field() }
                }

                fn field_mut(&mut self, index: usize) -> rt::FieldMut<'_> {
                    match index { #(#indices => #gets_mut,)* _ => rt::no_such_field() }
                }

                fn clear_field(&mut self, index: usize) {
                    match index { #(#indices => #clears,)* _ => rt::no_such_field() }
                }
            }

            rt::prost_message!(#name, #short_name, #package, #full_name);
        }
    }

    fn oneof_names(&self, index: usize) -> (Ident, Ident) {
        let name = self.message.oneofs[index].name;
        (raw(name), format_ident!("{}{}Oneof", self.message.name(), name.to_upper_camel_case()))
    }

    /// The oneof's member of the struct, and its enum.
    fn oneof(&self, index: usize) -> (TokenStream, TokenStream) {
        let (member, name) = self.oneof_names(index);
        let variants = self.message.members(index).map(|field| {
            let (variant, value) = (raw(&field.name.to_upper_camel_case()), self.value(field).0);
            quote!(#variant(#value))
        });
        (
            quote!(pub #member: Option<#name>,),
            quote!(#[derive(Clone)] pub enum #name { #(#variants),* }),
        )
    }

    /// The Rust type of one of the field's values, and its codec. A message is its own.
    fn value(&self, field: &Field) -> (TokenStream, TokenStream) {
        let Kind::Message(id) = field.kind else { return scalar(field.kind) };
        let path = struct_path(&self.schema.messages[usize::from(id)]);
        let inline = quote!(crate::#path);
        let value = if field.is_singular() { quote!(rt::Arc<#inline>) } else { inline };
        (value.clone(), value)
    }

    fn closed_enum(&self, field: &Field) -> Option<usize> {
        let Kind::Enum(id) = field.kind else { return None };
        Some(usize::from(id)).filter(|id| self.schema.enums[*id].closed)
    }

    fn field(&self, field: &Field) -> FieldCode {
        let name = raw(field.name);
        let (value, codec) = self.value(field);
        let key = key(field, wire_type(field.kind));
        let clear = quote!(self.#name = Default::default());
        match field.shape {
            Shape::Implicit => FieldCode {
                declaration: quote!(pub #name: #value,),
                read: self.read_singular(field, quote!(&mut self.#name)),
                write: quote!(rt::write_implicit::<#codec>(#key, &self.#name, writer)),
                get: quote!(rt::optional(Some(&self.#name))),
                get_mut: quote!(rt::FieldMut::One(&mut self.#name)),
                clear,
            },
            Shape::Optional => match self.message.real_oneof(field) {
                Some(oneof) => self.oneof_member(field, oneof),
                None => FieldCode {
                    declaration: quote!(pub #name: Option<#value>,),
                    read: self.read_singular(field, quote!(self.#name.get_or_insert_default())),
                    write: quote!(rt::write_optional::<#codec>(#key, self.#name.as_ref(), writer)),
                    get: quote!(rt::optional(self.#name.as_ref())),
                    get_mut: quote!(rt::FieldMut::One(self.#name.get_or_insert_default())),
                    clear,
                },
            },
            Shape::Repeated { packed } => {
                let (read, write) = self.repeated(field, packed);
                FieldCode {
                    declaration: quote!(pub #name: rt::EcoVec<#value>,),
                    read,
                    write,
                    get: quote!(rt::FieldRef::List(&self.#name)),
                    get_mut: quote!(rt::FieldMut::List(&mut self.#name)),
                    clear,
                }
            }
            Shape::Map { key: key_kind } => {
                let (key_type, key_codec) = scalar(key_kind);
                let key = self::key(field, DELIMITED);
                FieldCode {
                    declaration: quote!(pub #name: rt::SortedMap<#key_type, #value>,),
                    read: quote! {
                        #key => rt::read_entry::<#key_codec, #codec>(
                            &mut self.#name, &mut self.unknown_fields, reader, key, start),
                    },
                    write: quote!(rt::write_map::<#key_codec, #codec>(#key, &self.#name, writer)),
                    get: quote!(rt::FieldRef::Map(&self.#name)),
                    get_mut: quote!(rt::FieldMut::Map(&mut self.#name)),
                    clear,
                }
            }
        }
    }

    fn oneof_member(&self, field: &Field, oneof: usize) -> FieldCode {
        let (member, name) = self.oneof_names(oneof);
        let variant = raw(&field.name.to_upper_camel_case());
        let (codec, key) = (self.value(field).1, key(field, wire_type(field.kind)));
        let place = quote!(rt::select!(self.#member, #name::#variant));
        let current =
            quote!(match &self.#member { Some(#name::#variant(value)) => Some(value), _ => None });
        FieldCode {
            declaration: quote!(),
            read: self.read_singular(field, place.clone()),
            write: quote!(rt::write_optional::<#codec>(#key, #current, writer)),
            get: quote!(rt::optional(#current)),
            get_mut: quote!(rt::FieldMut::One(#place)),
            clear: quote!(if let Some(#name::#variant(_)) = self.#member { self.#member = None }),
        }
    }

    /// `place` makes the field present, so it is evaluated only for a value that the field holds.
    fn read_singular(&self, field: &Field, place: TokenStream) -> TokenStream {
        let (codec, key) = (self.value(field).1, key(field, wire_type(field.kind)));
        match self.closed_enum(field) {
            Some(id) => quote! {
                #key => rt::read_closed_enum(#id, #key, &mut self.unknown_fields, reader)
                    .map(|known| if let Some(number) = known { *#place = number }),
            },
            None => quote!(#key => <#codec as rt::Codec>::merge(#place, reader),),
        }
    }

    fn repeated(&self, field: &Field, packed: bool) -> (TokenStream, TokenStream) {
        let name = raw(field.name);
        let (value, codec) = self.value(field);
        let (key, packed_key) = (key(field, wire_type(field.kind)), key(field, DELIMITED));
        let read = match wire_type(field.kind) {
            _ if field.is_message() => {
                quote!(#key => rt::read_messages::<#value>(#key, &mut self.#name, reader),)
            }
            DELIMITED => quote!(#key => rt::read_element::<#codec>(&mut self.#name, reader),),
            _ => quote! {
                #key => rt::read_element::<#codec>(&mut self.#name, reader),
                #packed_key => rt::read_packed::<#codec>(&mut self.#name, reader),
            },
        };
        let write = match packed {
            true => quote!(rt::write_packed::<#codec>(#packed_key, &self.#name, writer)),
            false => quote!(rt::write_elements::<#codec>(#key, &self.#name, writer)),
        };
        (read, write)
    }
}

/// The Rust type and the codec of a kind other than a message.
fn scalar(kind: Kind) -> (TokenStream, TokenStream) {
    let value = match kind {
        Kind::Double => quote!(f64),
        Kind::Float => quote!(f32),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 | Kind::Enum(_) => quote!(i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => quote!(i64),
        Kind::Uint32 | Kind::Fixed32 => quote!(u32),
        Kind::Uint64 | Kind::Fixed64 => quote!(u64),
        Kind::Bool => quote!(bool),
        Kind::String => quote!(rt::EcoString),
        Kind::Bytes => quote!(rt::EcoBytes),
        Kind::Message(_) => unreachable!("a message is no scalar"),
    };
    let codec = if let Kind::Enum(_) = kind { Kind::Int32 } else { kind };
    let codec = format_ident!("{}", format!("{codec:?}"));
    (value, quote!(rt::scalar::#codec))
}
