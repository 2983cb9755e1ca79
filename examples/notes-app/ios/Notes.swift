import SwiftUI

struct Note: Codable, Identifiable {
    let id: UUID
    var title: String
    var edited: Date
}

final class NoteStore: ObservableObject {
    @Published private(set) var notes: [Note] = []
    private let file = URL.documentsDirectory.appending(path: "notes.json")

    init() {
        notes = (try? JSONDecoder().decode([Note].self, from: Data(contentsOf: file))) ?? []
    }

    func save(_ note: Note) throws {
        notes = (notes.filter { $0.id != note.id } + [note]).sorted { $0.edited > $1.edited }
        try JSONEncoder().encode(notes).write(to: file, options: .atomic)
    }
}

struct NoteList: View {
    @ObservedObject var store: NoteStore

    var body: some View {
        NavigationStack {
            List(store.notes) { Text($0.title) }.navigationTitle("Notes")
        }
    }
}
