use plant::main;
