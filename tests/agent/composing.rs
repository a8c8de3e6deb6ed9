mod example;
mod includes;
mod outputs;
mod stores;
mod vault;
