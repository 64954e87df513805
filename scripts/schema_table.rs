//! Prints the schema table for the OpenAPI documents named as arguments. `scripts/schema-table` runs it.

#[path = "../src/model/schema/openapi.rs"]
mod openapi;
#[path = "../src/model/schema/shape.rs"]
mod shape;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut documents = Vec::new();
    for file in std::env::args().skip(1) {
        documents.push(serde_json::from_slice(&std::fs::read(file)?)?);
    }
    print!("{}", openapi::table(&documents));
    Ok(())
}
