kind: wfa
format: 1
name: back-off
arrays: automaton.f3d48ecced5f.safetensors
alphabet: [a, b]
states: [s, t]
initial: initial
arcs: arcs
final: final
