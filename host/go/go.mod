module onceward

go 1.24
